"""The step before DeepSeek's latent attention, as PyPTO's tile graph. See docs/mla-prolog.md."""

from .kernel import MlaProlog

__all__ = ["MlaProlog"]
