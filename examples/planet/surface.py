"""Writes surface.nc, the land fraction of a planet with two continents."""

import netCDF4
import numpy as np

lon, sine = np.meshgrid(np.arange(32) * np.pi / 16, np.arange(-15, 16, 2) / 16, indexing="ij")
height = np.cos(2 * lon) + 0.5 * np.sin(lon) + sine - 0.6
with netCDF4.Dataset("surface.nc", "w") as file:
    file.createDimension("lon", 32)
    file.createDimension("lat", 16)
    file.createVariable("land", "f4", ("lon", "lat"))[:] = np.clip(0.5 + 2 * height, 0, 1)
