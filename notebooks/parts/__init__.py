"""What the two apps are made of. A notebook only says which part depends on which."""
