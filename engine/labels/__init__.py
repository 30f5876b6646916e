"""What lies beside the pixels and follows them: labels, masks, captions and metadata."""
