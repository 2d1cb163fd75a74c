"""Arguments, results and rejections as stored data, and back."""
