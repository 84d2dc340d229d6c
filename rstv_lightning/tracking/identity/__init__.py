"""Who is who: the evidence, and the rules by which bodies that are followed get the numbers of people."""
