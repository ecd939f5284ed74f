"""Errors that users may want to tell apart. Other bad input raises plain ValueError."""


class UnsupportedFitError(TypeError, ValueError):
    """The object is not a fit of a conditional mean that can be read."""


class LimitError(ValueError):
    """The request is past a stated limit on time or memory."""


class NoCovariatesError(ValueError):
    """The fit has no covariate that varies, and none was given."""
