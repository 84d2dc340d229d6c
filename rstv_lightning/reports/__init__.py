"""What people look at: tables, pictures, videos and the HTML report."""
