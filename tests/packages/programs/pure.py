import io

import jinja2
import networkx
import openpyxl
import sympy
import yaml

x = sympy.Symbol("x")
print(sympy.integrate(sympy.sin(x) ** 2, x), sympy.factorint(2**64 + 1), sympy.N(sympy.pi, 30))
print(networkx.shortest_path(networkx.grid_2d_graph(1, 3), (0, 0), (0, 2)))
print(jinja2.Environment(autoescape=True).from_string("{{ a | upper }}").render(yaml.safe_load("a: <é>")))

book, file = openpyxl.Workbook(), io.BytesIO()
book.active.append(["tea", 3.5])
book.save(file)
print(list(openpyxl.load_workbook(file).active.values))
