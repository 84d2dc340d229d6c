"""`rstv cache`."""

from argparse import Namespace

from rstv_lightning.io.cache.folder import bytes_by_kind, cache_folder, clear


def main(arguments: Namespace) -> None:
    root = cache_folder(arguments.dir)
    sizes = bytes_by_kind(root)
    print(f"{root} holds {sum(sizes.values()) / 1e6:,.1f} MB")
    for kind, size in sizes.items():
        print(f"  {kind:<14}{size / 1e6:>12,.1f} MB")
    if arguments.clear:
        clear(root)
    print(
        "It is now empty." if arguments.clear else "`rstv cache --clear` empties it; whatever is needed is built again."
    )
