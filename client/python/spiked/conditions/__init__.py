"""What sets the trials of a batch apart, and its form in a request."""

from ._condition import Condition, FirstGains, Values
from ._request import write_conditions

__all__ = ["Condition", "FirstGains", "Values", "write_conditions"]
