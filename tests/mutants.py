"""Every program that one small change to a module's source gives."""

import ast
import copy
import inspect

OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult],
    ast.Pow: [ast.Mult],
    ast.GtE: [ast.LtE, ast.Eq],
    ast.LtE: [ast.GtE, ast.Eq],
    ast.Eq: [ast.GtE, ast.LtE, ast.NotEq],
    ast.Lt: [ast.GtE],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
}
SYMBOLS = {
    "C": ["1", "y", "C * (1 + 1e-9)"],
    "y": ["1", "cp.square(y)"],
    "s": ["y", "cp.square(s)"],
    "m": ["1", "2"],
    "lam": ["1", "1 / m"],
    "b": ["0", "1"],
    "w": ["-w", "2 * w"],
    "xi": ["0", "cp.sum(xi)"],
    "alpha": ["-alpha", "cp.multiply(y, alpha)"],
    "inverse_C": ["y", "2 * inverse_C"],
    "Q": ["2 * Q"],
}
ATOMS = {
    "Minimize": ["Maximize"],
    "Maximize": ["Minimize"],
    "sum_squares": ["norm1", "norm2"],
    "sum": ["mean", "max"],
    "pos": ["abs", "neg"],
    "square": ["abs"],
}


def expression(text):
    return ast.parse(text, mode="eval").body


def changed(node, **fields):
    other = copy.copy(node)
    vars(other).update(fields)
    return other


def replacements(node):
    if isinstance(node, ast.BinOp | ast.BoolOp | ast.AugAssign):
        yield from (changed(node, op=op()) for op in OPERATORS.get(type(node.op), []))
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        yield from (node.left, node.right)
    if isinstance(node, ast.Compare):
        yield from (changed(node, ops=[op()]) for op in OPERATORS.get(type(node.ops[0]), []))
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        yield from (ast.Constant(v) for v in (node.value + 1, node.value + 1e-9, node.value - 0.5))
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        yield from map(expression, SYMBOLS.get(node.id, []))
    if isinstance(node, ast.Attribute) and node.attr in ATOMS:
        yield from (changed(node, attr=atom) for atom in ATOMS[node.attr])
    if isinstance(node, ast.List):
        yield from (
            changed(node, elts=node.elts[:k] + node.elts[k + 1 :]) for k in range(len(node.elts))
        )
    if isinstance(node, ast.Dict):
        for k in range(len(node.keys)):
            yield ast.Dict(
                node.keys[:k] + node.keys[k + 1 :], node.values[:k] + node.values[k + 1 :]
            )
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
        yield ast.Pass()  # a constraint is not added
    if isinstance(node, ast.If | ast.IfExp):
        yield changed(node, test=ast.UnaryOp(ast.Not(), node.test))


class Swap(ast.NodeTransformer):
    def __init__(self, position, new):
        self.position, self.new = position, new

    def visit(self, node):
        return self.new if place(node) == self.position else self.generic_visit(node)


def place(node):
    names = "lineno", "col_offset", "end_lineno", "end_col_offset"
    return type(node), *(getattr(node, name, None) for name in names)


def mutants(module):
    """(label, the function's name, its changed source) for each single change."""
    for function in ast.parse(inspect.getsource(module)).body:
        if isinstance(function, ast.FunctionDef):
            for node in (n for statement in function.body for n in ast.walk(statement)):
                for new in replacements(node):
                    tree = Swap(place(node), new).visit(copy.deepcopy(function))
                    before, after = (ast.unparse(n).splitlines()[0] for n in (node, new))
                    label = f"{function.name}:{node.lineno}:{node.col_offset}: {before} -> {after}"
                    yield label, function.name, ast.unparse(tree)


def plant(monkeypatch, modules, name, source):
    """Put the changed function in each module that holds the first one's function of that name."""
    namespace = dict(vars(modules[0]))
    original = namespace[name]
    exec(source, namespace)
    for module in modules:
        if getattr(module, name, None) is original:
            monkeypatch.setattr(module, name, namespace[name])
