from tests.ops.cases import ULP
from tests.ops.cases.elementwise import unary

CASES = [
    each for name in ("Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh") for each in unary(name, ULP)
]
