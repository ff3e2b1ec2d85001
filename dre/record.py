"""The base of every published result."""

from pydantic import BaseModel, ConfigDict

Interval = tuple[float, float]
Z_95 = 1.959964


class Record(BaseModel):
    """Frozen and finite, so that it always makes strict JSON."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
        hide_input_in_errors=True,
    )
