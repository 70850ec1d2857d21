from workshop import KINDS, work


class Work:
    params, param_names = tuple(KINDS), ("kind",)

    def time_work(self, kind: str) -> None:
        work(kind)
