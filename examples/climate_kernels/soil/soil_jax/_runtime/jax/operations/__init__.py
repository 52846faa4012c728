"""Operations of our own on traced values, and the rewrites that every device gets."""
