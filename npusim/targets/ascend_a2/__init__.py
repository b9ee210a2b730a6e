"""The Ascend A2 and A3 family: the 910B and the 910C."""
