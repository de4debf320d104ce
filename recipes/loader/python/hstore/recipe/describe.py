"""A package class as JSON. `evaluate/description.rs` reads it."""

import functools
import itertools
import re
from typing import Any, Callable, Dict, List, Optional, Tuple, Type

from hstore.channel import printable
from hstore.recipe import conditions, sources
from hstore.recipe.directives import Directive
from hstore.recipe.package import DeclaredPackage, directives_of
from hstore.recipe.variants import ConditionalValue, DisjointSets, Variant
from hstore.version import Version


def describe(cls: Type[DeclaredPackage]) -> Dict[str, Any]:
    """All that the index keeps of a recipe."""
    return _Description(cls).json()


class _Description:
    def __init__(self, cls: Type[DeclaredPackage]) -> None:
        self._cls = cls
        self._files = {cls.__hstore__.path: 0}
        self._directives: Dict[str, List[Directive]] = {}
        for item in directives_of(cls):
            self._directives.setdefault(_GROUPS.get(item.kind, item.kind), []).append(item)

    def json(self) -> Dict[str, Any]:
        cls = self._cls
        sample = sources.instantiate(cls, next(iter(cls.versions), Version("0")))
        maintainers = [name for item in self._of("maintainers") for name in item.content]
        return {
            "name": cls.name,
            "api": cls.__hstore__.api,
            "description": printable(" ".join((cls.__doc__ or "").split())),
            "homepage": _text(lambda: sample.homepage),
            "tags": _words(getattr(cls, "tags", ())),
            "licenses": self._each("license"),
            "maintainers": sorted({*_words(cls.maintainers), *maintainers}),
            "manual_download": (_text(lambda: sample.download_instr) or "")
            if cls.manual_download
            else None,
            "detectable": hasattr(cls, "executables") or hasattr(cls, "libraries"),
            "stands_for_virtual": cls.virtual is True,
            "git": sources.of_repository(sample),
            "versions": self._versions(),
            "variants": self._each("variant", self._variant),
            "dependencies": self._each("depends_on", self._dependency),
            "provides": self._each("provides"),
            "conflicts": self._each("conflicts") + self._validator_conflicts(),
            "requirements": self._each("requires"),
            "patches": self._each("patch"),
            "resources": self._each("resource", _resource),
            "redistribution": self._each("redistribute"),
            "splices": self._each("can_splice"),
            "files": list(self._files),
        }

    def _of(self, kind: str) -> List[Directive]:
        return self._directives.get(kind, [])

    def _placed(self, item: Directive, content: object) -> Tuple[Any, ...]:
        return self._files.setdefault(item.file, len(self._files)), item.line, item.when, content

    def _each(self, kind: str, convert: Optional[Callable[[Directive], Any]] = None) -> List[Any]:
        return [
            self._placed(item, convert(item) if convert else item.content)
            for item in self._of(kind)
        ]

    def _versions(self) -> List[Any]:
        described = []
        for version, item in {item.content[0]: item for item in self._of("version")}.items():
            arguments = item.content[1]
            # A recipe's `url_for_version` may change its instance, so each version has its own.
            package = sources.instantiate(self._cls, version)
            flags = bool(arguments.get("preferred")), bool(arguments.get("deprecated"))
            fetch = sources.of_version(package, arguments)
            described.append(self._placed(item, (version.string, *flags, fetch)))
        return described

    def _dependency(self, item: Directive) -> Any:
        spec, types, patches = item.content
        patches = patches and [self._placed(patch, patch.content) for patch in patches]
        return spec, types, item.kind == "extends", patches

    def _variant(self, item: Directive) -> Dict[str, Any]:
        variant: Variant = item.content
        if variant.predicate is None:
            return _variant(variant)
        accepted = filter(variant.accepts, self._values_mentioned(variant))
        return dict(_variant(variant), values=[(value, ()) for value in accepted])

    def _values_mentioned(self, variant: Variant) -> List[str]:
        """The default, and the values that the recipe's own specs give the variant."""
        items = itertools.chain.from_iterable(self._directives.values())
        texts = [condition for item in items for condition in item.when]
        texts += [item.content[0] for item in self._of("conflicts")]
        mentioning = " ".join(text for text in texts if variant.name in text)
        found = re.findall(rf"(?<![\w-]){re.escape(variant.name)}=([\w.,-]+)", mentioning)
        return list(dict.fromkeys(",".join(_words(variant.default) + found).split(",")))

    def _validator_conflicts(self) -> List[Any]:
        """The values, and pairs of values, that a variant's validator refuses."""
        conflicts = []
        for item in self._of("variant"):
            variant: Variant = item.content
            if variant.validator and variant.values and not variant.is_boolean:
                values = [_word(value) for value in variant.values]
                pairs = itertools.combinations(values, 2) if variant.multi else ()
                for chosen in itertools.chain(zip(values), pairs):
                    if not variant.accepts_together(self._cls.name, chosen):
                        sign = ":=" if variant.multi and len(chosen) == 1 else "="
                        spec = variant.name + sign + ",".join(chosen)
                        conflicts.append(self._placed(item, (spec, "its validator refuses this")))
        return conflicts


_GROUPS = {"extends": "depends_on", "build_system": "variant"}


@functools.lru_cache(maxsize=128)
def _variant(variant: Variant) -> Dict[str, Any]:
    """Cached, since thousands of recipes inherit the same few."""
    values = () if variant.is_boolean else variant.values or ()
    listed = [(_word(value), _condition(value)) for value in values]
    sets = values.sets if isinstance(values, DisjointSets) else ()
    return {
        "name": variant.name,
        "description": printable(" ".join(variant.description.split())),
        "default": _default(variant),
        "values": [(value, when) for value, when in listed if when is not None],
        "open": variant.values is None,
        "judged": variant.predicate is not None,
        "sets": [[_word(value) for value in each] for each in sets],
        "sticky": variant.sticky,
    }


def _resource(item: Directive) -> Dict[str, Any]:
    resource = item.content
    placement: Any = "Default"
    if isinstance(resource.placement, dict):
        placement = {"Parts": [(str(old), str(new)) for old, new in resource.placement.items()]}
    elif resource.placement:
        placement = {"Folder": str(resource.placement)}
    return {
        "name": str(resource.name or ""),
        "destination": str(resource.destination or ""),
        "placement": placement,
        "fetch": sources.of_resource(resource.source),
    }


def _default(variant: Variant) -> Any:
    if variant.is_boolean:
        return str(variant.default).lower() == "true"
    if variant.multi:
        return sorted({word.strip() for word in ",".join(_words(variant.default)).split(",")})
    return ",".join(_words(variant.default))


def _word(value: object) -> str:
    value = value.value if isinstance(value, ConditionalValue) else value
    return str(value).lower() if isinstance(value, bool) else str(value)


def _words(values: object) -> List[str]:
    if isinstance(values, (list, tuple)):
        return [_word(value) for value in values]
    return sorted(map(_word, values)) if isinstance(values, (set, frozenset)) else [_word(values)]


def _condition(value: object) -> Optional[Tuple[str, ...]]:
    return conditions.conjunction(value.when) if isinstance(value, ConditionalValue) else ()


def _text(read: Callable[[], Any]) -> Optional[str]:
    """An attribute that is only displayed, or None if reading it fails."""
    try:
        value = read()
    except Exception:
        return None
    return printable(str(value)) if value else None
