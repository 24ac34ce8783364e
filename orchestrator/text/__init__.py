"""Text as people write it: decoding, front matter, Markdown, terms, tokens and redaction."""
