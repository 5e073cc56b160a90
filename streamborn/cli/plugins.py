"""streamborn plugins"""

from streamborn.cli.terminal import print_table


def plugins() -> None:
    """List the installed plugins."""
    from streamborn.plugins.registry import KINDS, installed

    rows = [
        (kind, name, f"{point.dist.name} {point.dist.version}" if point.dist else "")
        for kind in KINDS
        for name, point in installed(kind).items()
    ]
    print_table(["kind", "type", "package"], rows)
