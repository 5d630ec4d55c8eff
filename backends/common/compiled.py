"""The loops over boxes, compiled. Import this late: numba takes longer than most commands do."""

from numba import njit
from numba.extending import register_jitable

from backends.common import polygons, suppression

for helper in polygons.HELPERS:
    register_jitable(helper)

shared_areas = njit(cache=True, nogil=True)(polygons.shared_areas)
survivors = njit(cache=True, nogil=True)(suppression.survivors)
