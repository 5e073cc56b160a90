def decode_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise ValueError(
            f"not UTF-8 text: byte {error.start + 1} is 0x{data[error.start]:02X}"
        ) from None


def whole_characters(text: str) -> str:
    """Join the halves of surrogate pairs, and put U+FFFD for any that is alone."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
