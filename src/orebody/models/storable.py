"""The base of everything in a model's file."""

from pydantic import BaseModel, ConfigDict


class Stored(BaseModel):
    model_config = ConfigDict(
        frozen=True, ser_json_inf_nan="strings", ser_json_bytes="base64", val_json_bytes="base64"
    )
