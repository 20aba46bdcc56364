"""Iterative linear solvers that need only products with the matrix."""

import math

import numpy as np


def gmres(xp, apply, rhs, rtol, limit):
    shape = rhs.shape
    size = math.sqrt(float(xp.sum(rhs * rhs)))
    basis = xp.empty((limit + 1, shape[0] * shape[1]), dtype=rhs.dtype)
    basis[0, :] = xp.reshape(rhs, (-1,)) / size
    hessenberg, null = np.zeros((limit + 1, limit)), np.zeros(limit + 1)
    null[0] = total = 1.0
    for k in range(1, limit + 1):
        vector = xp.reshape(apply(xp.reshape(basis[k - 1, :], shape)), (-1,))
        hessenberg[:k, k - 1] = column = basis[:k, :] @ vector
        vector -= column @ basis[:k, :]
        hessenberg[k, k - 1] = length = math.sqrt(float(vector @ vector))
        if length < 1e-12:
            break
        basis[k, :] = vector / length
        null[k] = -(null[:k] @ column) / length
        total += null[k] ** 2
        if total * rtol**2 >= 1:
            break
    first = np.zeros(k + 1)
    first[0] = size
    return xp.reshape(np.linalg.lstsq(hessenberg[: k + 1, :k], first)[0] @ basis[:k, :], shape)
