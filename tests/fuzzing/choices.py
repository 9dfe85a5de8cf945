"""A fuzzer's bytes as a series of choices."""


class Choices:
    """True while bytes are left. After those, each choice is the first."""

    def __init__(self, data):
        self._left = list(data[::-1])

    def __bool__(self):
        return bool(self._left)

    def below(self, count):
        return self._left.pop() % count if self._left else 0

    def of(self, options):
        options = list(options)
        return options[self.below(len(options))]

    def rarely(self, usual, rare):
        return self.of(rare if self.below(8) == 7 else usual)
