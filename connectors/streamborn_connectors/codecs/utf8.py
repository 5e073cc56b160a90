def decode_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise ValueError(
            f"not UTF-8 text: byte {error.start + 1} is 0x{data[error.start]:02X}"
        ) from None
