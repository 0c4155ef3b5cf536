"""Loads a user's `recipe.py` so that its classes reach workers that cannot import it."""

import hashlib
import inspect
import sys
from pathlib import Path
from types import ModuleType

import cloudpickle

from sdcore.errors import RecipeError, UsageError, blaming
from sdcore.recipes.base import BuilderClass, recipe_classes
from sdcore.store.address import name_key


def load_recipe_file(path: Path, name: str | None) -> tuple[BuilderClass, str]:
    """The file's recipe, and a digest of the file and of the modules beside it that it imports."""
    if not path.is_file():
        raise RecipeError(f"{path} does not exist", "`sd new NAME` writes a recipe to start from")
    source = path.read_bytes()
    module = ModuleType(f"sd_recipe_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    # Compiled here rather than imported: cached bytecode misses an edit made within the same second.
    with blaming(path.name, lambda: "to load"):
        exec(compile(source, path, "exec"), vars(module))
    digest = hashlib.sha256()
    for each in _with_neighbours(module, path.parent):
        cloudpickle.register_pickle_by_value(each)
        digest.update(Path(str(each.__file__)).read_bytes())
    return _choose(recipe_classes(module), path, name), digest.hexdigest()


def _with_neighbours(module: ModuleType, folder: Path) -> list[ModuleType]:
    found = [module]
    for each in found:
        for value in list(vars(each).values()):
            used = (
                value
                if inspect.ismodule(value)
                else sys.modules.get(getattr(value, "__module__", None) or "")
            )
            file = getattr(used, "__file__", None)
            if used and file and Path(file).parent == folder and used not in found:
                found.append(used)
    return found


def _choose(classes: list[BuilderClass], path: Path, name: str | None) -> BuilderClass:
    leaves = [
        cls for cls in classes if not any(other is not cls and issubclass(other, cls) for other in classes)
    ]
    named = [cls for cls in classes if name and name_key(cls.recipe_name()) == name_key(name)]
    if len(chosen := named or leaves) == 1:
        return chosen[0]
    if not classes:
        raise RecipeError(f"{path} defines no recipe", "define a subclass of sdcore.BaseDatasetBuilder in it")
    names = ", ".join(cls.recipe_name() for cls in leaves)
    raise UsageError(f"{path} defines several recipes: {names}", "choose one with --name")
