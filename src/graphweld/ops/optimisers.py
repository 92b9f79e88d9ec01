"""The optimisers' formulas, from the variables' old values and the op's other inputs to the variables' new values.

They are elementwise, check nothing, and keep the order of operations of TensorFlow's kernels. Parameters follow the
ops' inputs, and keywords their attributes.
"""

from graphweld.ops.families.elementwise import rsqrt, sign
from graphweld.prim import Builder, Tensor

Values = list[Tensor]


def add(b: Builder, var: Tensor, value: Tensor) -> Values:
    return [var + value]


def subtract(b: Builder, var: Tensor, value: Tensor) -> Values:
    return [var - value]


def gradient_descent(b: Builder, var: Tensor, lr: Tensor, grad: Tensor) -> Values:
    return [var - grad * lr]


def momentum(
    b: Builder, var: Tensor, accum: Tensor, lr: Tensor, grad: Tensor, mu: Tensor, *, use_nesterov: bool
) -> Values:
    accum = accum * mu + grad
    return [var - (grad * lr + accum * mu * lr if use_nesterov else accum * lr), accum]


def keras_momentum(
    b: Builder, var: Tensor, accum: Tensor, lr: Tensor, grad: Tensor, mu: Tensor, *, use_nesterov: bool
) -> Values:
    accum = accum * mu - grad * lr
    return [var + (accum * mu - grad * lr if use_nesterov else accum), accum]


def adagrad(b: Builder, var: Tensor, accum: Tensor, lr: Tensor, grad: Tensor, *, update_slots: bool) -> Values:
    accum = accum + grad * grad if update_slots else accum
    return [var - grad * lr * rsqrt(b, accum), accum]


def adagrad_v2(
    b: Builder, var: Tensor, accum: Tensor, lr: Tensor, epsilon: Tensor, grad: Tensor, *, update_slots: bool
) -> Values:
    accum = accum + grad * grad if update_slots else accum
    return [var - grad * lr / (b.sqrt(accum) + epsilon), accum]


def adadelta(
    b: Builder, var: Tensor, accum: Tensor, steps: Tensor, lr: Tensor, rho: Tensor, epsilon: Tensor, grad: Tensor
) -> Values:
    accum = accum * rho + grad * grad * (1 - rho)
    step = b.sqrt(steps + epsilon) * rsqrt(b, accum + epsilon) * grad
    return [var - step * lr, accum, steps * rho + step * step * (1 - rho)]


def _moved_towards(average: Tensor, sample: Tensor, decay: Tensor) -> Tensor:
    return average + (sample - average) * (1 - decay)


def adam(
    b: Builder,
    var: Tensor,
    m: Tensor,
    v: Tensor,
    beta1_power: Tensor,
    beta2_power: Tensor,
    lr: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
    grad: Tensor,
    *,
    use_nesterov: bool,
) -> Values:
    alpha = lr * b.sqrt(1 - beta2_power) / (1 - beta1_power)
    m, v = _moved_towards(m, grad, beta1), _moved_towards(v, grad * grad, beta2)
    direction = grad * (1 - beta1) + beta1 * m if use_nesterov else m
    return [var - direction * alpha / (b.sqrt(v) + epsilon), m, v]


def amsgrad(
    b: Builder,
    var: Tensor,
    m: Tensor,
    v: Tensor,
    peak: Tensor,
    beta1_power: Tensor,
    beta2_power: Tensor,
    lr: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
    grad: Tensor,
) -> Values:
    alpha = lr * b.sqrt(1 - beta2_power) / (1 - beta1_power)
    m, v = _moved_towards(m, grad, beta1), _moved_towards(v, grad * grad, beta2)
    peak = b.max(peak, v)
    return [var - m * alpha / (b.sqrt(peak) + epsilon), m, v, peak]


def adamax(
    b: Builder,
    var: Tensor,
    m: Tensor,
    v: Tensor,
    beta1_power: Tensor,
    lr: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
    grad: Tensor,
) -> Values:
    m, v = _moved_towards(m, grad, beta1), b.max(beta2 * v, b.abs(grad))
    return [var - lr / (1 - beta1_power) * (m / (v + epsilon)), m, v]


def rms_prop(
    b: Builder, var: Tensor, ms: Tensor, mom: Tensor, lr: Tensor, rho: Tensor, mu: Tensor, epsilon: Tensor, grad: Tensor
) -> Values:
    ms = _moved_towards(ms, grad * grad, rho)
    mom = mom * mu + grad * lr / b.sqrt(ms + epsilon)
    return [var - mom, ms, mom]


def centred_rms_prop(
    b: Builder,
    var: Tensor,
    mg: Tensor,
    ms: Tensor,
    mom: Tensor,
    lr: Tensor,
    rho: Tensor,
    mu: Tensor,
    epsilon: Tensor,
    grad: Tensor,
) -> Values:
    mg, ms = _moved_towards(mg, grad, rho), _moved_towards(ms, grad * grad, rho)
    mom = mom * mu + grad * lr / b.sqrt(ms - mg * mg + epsilon)
    return [var - mom, mg, ms, mom]


def add_sign(
    b: Builder, var: Tensor, m: Tensor, lr: Tensor, alpha: Tensor, sign_decay: Tensor, beta: Tensor, grad: Tensor
) -> Values:
    m = m * beta + grad * (1 - beta)
    return [var - lr * (alpha + sign_decay * (sign(b, grad) * sign(b, m))) * grad, m]


def power_sign(
    b: Builder, var: Tensor, m: Tensor, lr: Tensor, log_base: Tensor, sign_decay: Tensor, beta: Tensor, grad: Tensor
) -> Values:
    m = m * beta + grad * (1 - beta)
    return [var - lr * b.exp(log_base * sign_decay * (sign(b, grad) * sign(b, m))) * grad, m]


def _shrunk(b: Builder, x: Tensor, l1: Tensor, rate: Tensor) -> Tensor:
    """`x` moved towards zero by `l1 * rate`, and not past it. An `l1` that is not positive does nothing."""
    return b.select(l1 > 0, sign(b, x) * b.max(b.abs(x) - rate * l1, 0), x)


def proximal_gradient_descent(b: Builder, var: Tensor, lr: Tensor, l1: Tensor, l2: Tensor, grad: Tensor) -> Values:
    return [_shrunk(b, var - grad * lr, l1, lr) / (1 + l2 * lr)]


def proximal_adagrad(
    b: Builder, var: Tensor, accum: Tensor, lr: Tensor, l1: Tensor, l2: Tensor, grad: Tensor
) -> Values:
    accum = accum + grad * grad
    return [*proximal_gradient_descent(b, var, lr * rsqrt(b, accum), l1, l2, grad), accum]


def adagrad_dual_averaging(
    b: Builder,
    var: Tensor,
    total: Tensor,
    squares: Tensor,
    grad: Tensor,
    lr: Tensor,
    l1: Tensor,
    l2: Tensor,
    global_step: Tensor,
) -> Values:
    total, squares, step = total + grad, squares + grad * grad, b.convert(global_step, var.dtype)
    return [-lr * _shrunk(b, total, l1, step) / (l2 * (step * lr) + b.sqrt(squares)), total, squares]


def ftrl(
    b: Builder,
    var: Tensor,
    accum: Tensor,
    linear: Tensor,
    grad: Tensor,
    lr: Tensor,
    l1: Tensor,
    l2: Tensor,
    lr_power: Tensor,
    *,
    multiply_linear_by_lr: bool,
) -> Values:
    return ftrl_v2(b, var, accum, linear, grad, lr, l1, l2, None, lr_power, multiply_linear_by_lr=multiply_linear_by_lr)


def ftrl_v2(
    b: Builder,
    var: Tensor,
    accum: Tensor,
    linear: Tensor,
    grad: Tensor,
    lr: Tensor,
    l1: Tensor,
    l2: Tensor,
    l2_shrinkage: Tensor | None,
    lr_power: Tensor,
    *,
    multiply_linear_by_lr: bool,
) -> Values:
    pull = grad if l2_shrinkage is None else grad + 2 * l2_shrinkage * var
    new_accum = accum + grad * grad
    before, after = b.pow(accum, -lr_power), b.pow(new_accum, -lr_power)
    if multiply_linear_by_lr:
        linear, threshold, quadratic = linear + (pull * lr - (after - before) * var), l1 * lr, after + 2 * l2 * lr
    else:
        linear, threshold, quadratic = linear + (pull - (after - before) / lr * var), l1, after / lr + 2 * l2
    var = b.select(b.abs(linear) > threshold, (threshold * sign(b, linear) - linear) / quadratic, 0)
    return [var, new_accum, linear]
