"""The step before DeepSeek's latent attention, as a tile graph or as one fused kernel. See docs/mla-prolog.md."""

from .kernel import MlaProlog

__all__ = ["MlaProlog"]
