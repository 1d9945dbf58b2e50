"""Cities, states and postcodes."""

from stream_dq.standardize.free_text import Text


class City(Text): ...


class State(Text): ...


class Postcode(Text): ...
