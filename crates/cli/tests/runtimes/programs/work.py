import os


def spin() -> int:
    return sum([number * number % 7 for number in range(2_000_000)])


def in_child() -> None:
    spin()


def in_parent() -> None:
    spin()


def split() -> None:
    """Both processes put their next trampoline at the same address."""
    if os.fork() == 0:
        in_child()
        os._exit(0)
    in_parent()
    os.wait()


split()
