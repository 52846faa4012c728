"""Run-time support for the translated procedures, which know it as `ft`."""

# ruff: noqa
import jax

jax.config.update("jax_enable_x64", True)

from .arrays import *
from .bits import *
from .boundary import *
from .casts import *
from .elementary import *
from .entry import *
from .faults import *
from .io_files import *
from .io_format import *
from .io_formatted import *
from .io_input import *
from .io_list import *
from .io_namelist import *
from .io_output import *
from .io_status import *
from .io_transfer import *
from .io_unformatted import *
from .io_units import *
from .lanes import *
from .namespace import *
from .numeric import *
from .records import *
from .reductions import *
from .replacement import *
from .sizes import *
from .special import *
from .stop import *
from .strings import *
from .system import *
from .variables import *
from .views import *

# These come last, to override their NumPy namesakes.
from .jax_blocks import *
from .jax_boundary import *
from .jax_calls import *
from .jax_carry import *
from .jax_cells import *
from .jax_columns import *
from .jax_complex import *
from .jax_derivatives import *
from .jax_entry import *
from .jax_evaluation import *
from .jax_exact import *
from .jax_faults import *
from .jax_filling import *
from .jax_fusion import *
from .jax_graph import *
from .jax_guard import *
from .jax_host import *
from .jax_implicit import *
from .jax_index import *
from .jax_io import *
from .jax_kernel import *
from .jax_krylov import *
from .jax_lanes import *
from .jax_logarithm import *
from .jax_loops import *
from .jax_merging import *
from .jax_numeric import *
from .jax_operation import *
from .jax_parts import *
from .jax_picks import *
from .jax_pointwise import *
from .jax_reading import *
from .jax_reductions import *
from .jax_scan import *
from .jax_search import *
from .jax_silence import *
from .jax_sinking import *
from .jax_skipping import *
from .jax_solver import *
from .jax_special import *
from .jax_spool import *
from .jax_stop import *
from .jax_straighten import *
from .jax_strings import *
from .jax_strips import *
from .jax_strong import *
from .jax_sums import *
from .jax_sweep import *
from .jax_system import *
from .jax_transfer import *
from .jax_trees import *
from .jax_tuning import *
from .jax_underivable import *
from .jax_updates import *
from .jax_values import *
from .jax_versions import *
from .jax_views import *
from .jax_while import *
