"""What people take away: tables, pictures, the HTML report, and files for other tools."""
