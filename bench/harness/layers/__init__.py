"""Recurrent layers as plain loops, beside the chunked forms that people write by hand."""
