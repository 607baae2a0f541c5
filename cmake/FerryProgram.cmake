# Builds programs from .cu sources with ferrycc.
