"""Multi-head latent attention for decoding, on the schedules of CATLASS example 19. See docs/mla-decode.md."""

from .kernel import MlaDecode

__all__ = ["MlaDecode"]
