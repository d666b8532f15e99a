"""Why a measure changed, or missed its target."""
