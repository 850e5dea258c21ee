"""What all formats share: file names, lines of text, limits and splits."""
