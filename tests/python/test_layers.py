import ast
import unittest
from pathlib import Path

import support

ROOT = Path(support.tools.__file__).parents[1]

#: Each may import only those before it.
LAYERS = "channel bytecode version tools spec expression recipe build api loading job".split()


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).replace(".__init__", "")


def import_graph():
    """What each module imports from the package, inside functions too."""
    files = {module_name(path): path for path in ROOT.rglob("*.py")}
    graph = {}
    for name, path in files.items():
        wanted = []
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                wanted += [f"{node.module}.{alias.name}" for alias in node.names]
            elif isinstance(node, ast.Import):
                wanted += [alias.name for alias in node.names]
        ours = [each[len("hstore.") :] for each in wanted if each.startswith("hstore.")]
        graph[name] = {each if each in files else each.rpartition(".")[0] for each in ours}
    return graph


class Layers(unittest.TestCase):
    def test_no_module_imports_from_a_higher_layer(self):
        def layer(module):
            return LAYERS.index(module.partition(".")[0])

        pairs = [(name, other) for name, others in import_graph().items() for other in others]
        self.assertIn(("job", "loading.importer"), pairs)
        self.assertEqual([pair for pair in pairs if layer(pair[0]) < layer(pair[1])], [])

    def test_there_is_no_circle(self):
        graph = import_graph()
        while True:
            leaves = [name for name, others in graph.items() if not others.intersection(graph)]
            if not leaves:
                break
            for name in leaves:
                del graph[name]
        self.assertEqual(sorted(graph), [])
