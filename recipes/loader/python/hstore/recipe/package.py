"""The base of every recipe's class."""

import os
from typing import Any, Callable, Dict, List, Optional, Sequence

from hstore.build.package import BuildMembers
from hstore.recipe import directives, urls
from hstore.recipe.directives import Directive, build_system
from hstore.recipe.variants import Variant
from hstore.spec import Spec
from hstore.tools import classproperty
from hstore.version import Version


def directives_of(cls: type, *kinds: str) -> List[Directive]:
    """The directives of a class, inherited ones first: all, or those of some kinds."""
    found = [item for base in reversed(cls.__mro__) for item in vars(base).get("_directives", ())]
    return [item for item in found if item.kind in kinds] if kinds else found


class _Table:
    """A class attribute that is made from the class's directives when it is first read."""

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self._make = make
        self._key = "_table_" + make.__name__
        self.__doc__ = make.__doc__

    def __get__(self, instance: Any, owner: Any) -> Any:
        if self._key not in vars(owner):
            setattr(owner, self._key, self._make(owner))
        return vars(owner)[self._key]


def _by_condition(items: List[Directive]) -> Dict[Spec, List[Any]]:
    table: Dict[Spec, List[Any]] = {}
    for item in items:
        table.setdefault(Spec(" ".join(item.when)), []).append(item.content)
    return table


class PackageBase(BuildMembers):
    """A package. The class holds what its recipe declares; an instance belongs to one spec."""

    #: The importer's record of the file that defines the class.
    __hstore__: Any = None
    _directives: Sequence[Directive] = ()

    name: Any = classproperty(lambda cls: cls.__hstore__.package)
    namespace: Any = classproperty(lambda cls: cls.__hstore__.repository.namespace)
    homepage: Any = None
    list_url: Any = None
    list_depth = 0
    fetch_options: Dict[str, Any] = {}
    has_code = True
    manual_download = False
    extendable = False
    virtual = False
    maintainers: Sequence[str] = []
    license_required = False
    license_comment = "#"
    license_files: Sequence[str] = []
    license_vars: Sequence[str] = []
    license_url = ""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._directives = directives.pending[:]
        directives.pending.clear()
        # A class body may have used one of these names for a variable of its own.
        for table in ("versions", "variants", "resources", "provided", "extendees"):
            if table in vars(cls):
                delattr(cls, table)

    def __init__(self, spec: Any) -> None:
        self.spec = spec

    @_Table
    def versions(cls: Any) -> Dict[Version, Dict[str, Any]]:
        """The arguments of each `version()`."""
        return dict(item.content for item in directives_of(cls, "version"))

    @_Table
    def variants(cls: Any) -> Dict[Spec, Dict[str, Variant]]:
        """The variants by condition, then by name."""
        table = _by_condition(directives_of(cls, "variant", "build_system"))
        return {when: {each.name: each for each in variants} for when, variants in table.items()}

    @_Table
    def resources(cls: Any) -> Dict[Spec, List[directives.Resource]]:
        """The resources by condition."""
        return _by_condition(directives_of(cls, "resource"))

    @_Table
    def provided(cls: Any) -> Dict[Spec, List[Spec]]:
        """The virtuals by condition."""
        table = _by_condition(directives_of(cls, "provides"))
        return {
            when: [Spec(text) for call in calls for text in call] for when, calls in table.items()
        }

    @_Table
    def extendees(cls: Any) -> Dict[str, Spec]:
        """What the package may be an extension of, by name."""
        specs = [Spec(item.content[0]) for item in directives_of(cls, "extends")]
        return {spec.name: spec for spec in specs}

    @classproperty
    def fullname(cls: Any) -> str:
        return f"{cls.namespace}.{cls.name}"

    @classproperty
    def package_dir(cls: Any) -> str:
        """The folder of the recipe."""
        return os.path.dirname(cls.__hstore__.path)

    @classproperty
    def api(cls: Any) -> int:
        """The major version of the Package API that the recipe is written for."""
        return cls.__hstore__.api if cls.__hstore__ else 2

    @property
    def version(self) -> Version:
        return self.spec.version

    @property
    def download_instr(self) -> str:
        """What to tell a user whose source must be downloaded by hand."""
        return f"See {self.homepage} for how to get it." if self.homepage else ""

    @classmethod
    def variant_names(cls) -> List[str]:
        return sorted({name for variants in cls.variants.values() for name in variants})

    @classmethod
    def has_variant(cls, name: str) -> bool:
        return any(name in variants for variants in cls.variants.values())

    def get_variant(self, name: str) -> Variant:
        """The definition in force: the last whose condition holds."""
        for item in reversed(directives_of(type(self), "variant", "build_system")):
            if item.content.name == name and self._meets(item):
                return item.content
        raise ValueError(f"{self.spec} has no variant {name!r}")

    def provides(self, virtual: str) -> bool:
        return virtual in self.spec.provided

    @property
    def extendee_spec(self) -> Optional[Spec]:
        """The dependency that this package is an extension of."""
        return next((spec for spec in self.spec.dependencies() if self.extends(spec)), None)

    @property
    def is_extension(self) -> bool:
        return self.extendee_spec is not None

    def extends(self, spec: Any) -> bool:
        extensions = filter(self._meets, directives_of(type(self), "extends"))
        return any(spec.satisfies(item.content[0]) for item in extensions)

    def url_version(self, version: Version) -> str:
        """How a version is spelt in URLs."""
        return str(version)

    def url_for_version(self, version: Any) -> Optional[str]:
        """Where the source of `version` is, judging by the recipe's other URLs."""
        return next(iter(urls.extrapolate(self, Version(version))), None)

    def _meets(self, directive: Directive) -> bool:
        return all(self.spec.satisfies(condition) for condition in directive.when)


class Package(PackageBase):
    """A package that its own `install` method builds."""

    build_system_class = "Package"
    default_buildsystem = "generic"

    build_system("generic")
