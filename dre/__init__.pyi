# This is the public interface. lazy_loader reads it at run time, and accepts only relative imports.
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import DreError as DreError
from .errors import InputError as InputError
from .estimators.density_ratio import DensityRatio as DensityRatio
from .estimators.ensemble import ImportanceWeightedEnsemble as ImportanceWeightedEnsemble
from .estimators.ensemble import ImportanceWeightedValidation as ImportanceWeightedValidation
from .evaluation import compare as compare
from .evaluation import evaluate as evaluate
from .evaluation import two_sample_test as two_sample_test
from .reports.report import Report as Report
from .settings import Settings as Settings
from .store.versions import Store as Store
from .version import __version__ as __version__
