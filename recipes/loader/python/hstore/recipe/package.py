"""The members of a package that follow from its directives."""

import os
from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple, Union

from hstore.recipe import directives, urls
from hstore.recipe.directives import Directive
from hstore.recipe.variants import Variant
from hstore.spec import Spec
from hstore.tools import classproperty
from hstore.version import Version


def directives_of(cls: Any, *kinds: str) -> List[Directive]:
    """The directives of a class, inherited ones first: all, or those of some kinds."""
    found = [item for base in reversed(cls.__mro__) for item in vars(base).get("_directives", ())]
    return [item for item in found if item.kind in kinds] if kinds else found


class _Table:
    """A class attribute that is made from the class's directives when it is first read."""

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self._make = make
        self._key = "_table_" + make.__name__
        self.__doc__ = make.__doc__

    def __get__(self, instance: object, owner: type) -> Any:
        if self._key not in vars(owner):
            setattr(owner, self._key, self._make(owner))
        return vars(owner)[self._key]


def _by_condition(items: List[Directive]) -> Dict[Spec, List[Any]]:
    table: Dict[Spec, List[Any]] = {}
    for item in items:
        table.setdefault(Spec(" ".join(item.when)), []).append(item.content)
    return table


class DeclaredPackage:
    """A package before it is solved. The class holds the directives, and an instance one spec."""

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

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        cls._directives = directives.pending[:]
        directives.pending.clear()
        # A class body may have used one of these names for a variable of its own.
        for table in ("versions", "variants", "resources", "provided", "extendees"):
            if table in vars(cls):
                delattr(cls, table)

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    @_Table
    def versions(cls) -> Dict[Version, Dict[str, Any]]:
        """The arguments of each `version()`."""
        return dict(item.content for item in directives_of(cls, "version"))

    @_Table
    def _version_strings(cls) -> Tuple[str, ...]:
        return tuple(version.string for version in cls.versions)

    @_Table
    def variants(cls) -> Dict[Spec, Dict[str, Variant]]:
        """The variants by condition, then by name."""
        table = _by_condition(directives_of(cls, "variant", "build_system"))
        return {when: {each.name: each for each in variants} for when, variants in table.items()}

    @_Table
    def resources(cls) -> Dict[Spec, List[directives.Resource]]:
        """The resources by condition."""
        return _by_condition(directives_of(cls, "resource"))

    @_Table
    def provided(cls) -> Dict[Spec, List[Spec]]:
        """The virtuals by condition."""
        table = _by_condition(directives_of(cls, "provides"))
        return {
            when: [Spec(text) for call in calls for text in call] for when, calls in table.items()
        }

    @_Table
    def extendees(cls) -> Dict[str, Spec]:
        """What the package may be an extension of, by name."""
        specs = [Spec(item.content[0]) for item in directives_of(cls, "extends")]
        return {spec.name: spec for spec in specs}

    @classproperty
    def fullname(cls) -> str:
        return f"{cls.namespace}.{cls.name}"

    @classproperty
    def package_dir(cls) -> str:
        """The folder of the recipe."""
        return os.path.dirname(cls.__hstore__.path)

    @classproperty
    def api(cls) -> int:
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

    def url_version(self, version: Version) -> str:
        """How a version is spelt in URLs."""
        return str(version)

    def url_for_version(self, version: Union[str, Version]) -> Optional[str]:
        """Where the source of `version` is, judging by the recipe's other URLs."""
        return next(iter(extrapolate_urls(self, Version(version))), None)

    def _meets(self, directive: Directive) -> bool:
        return all(self.spec.satisfies(condition) for condition in directive.when)


def extrapolate_urls(package: DeclaredPackage, version: Version) -> List[str]:
    """The URLs of `version`: its own, or else the class's or the nearest version's, adapted."""
    versions = package.versions
    if "url" in versions.get(version, ()):
        return [versions[version]["url"]]
    samples = _class_urls(package) or _nearest(versions, version)
    spelt = str(package.url_version(version))
    # For an undeclared version, such as `self.version.dashed`, recipes expect the plain guess.
    known = package._version_strings if version in versions else ()
    return [spelt.join(urls.split_at_version(sample, known)) for sample in samples]


def _class_urls(package: DeclaredPackage) -> List[str]:
    """The class's `url` and `urls`."""
    return [url for url in [getattr(package, "url", None), *getattr(package, "urls", ())] if url]


def _nearest(versions: Dict[Version, Dict[str, Any]], version: Version) -> List[str]:
    """The URL of the closest older version that has one, or else of the closest newer."""
    having = sorted(other for other, arguments in versions.items() if "url" in arguments)
    older = [other for other in having if other < version]
    return [versions[other]["url"] for other in older[-1:] or having[:1]]
