def select_classes() -> None:
    raise NotImplementedError
