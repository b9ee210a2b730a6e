"""Style fused: the vendor's MlaPrologV3, with a fixed split over the cores and no scheduler."""
