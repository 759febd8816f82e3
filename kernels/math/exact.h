/* Correctly rounded functions, so that no maths library has a say in the bits. */
#ifndef SPIKED_KERNELS_MATH_EXACT_H
#define SPIKED_KERNELS_MATH_EXACT_H

double sk_exp(double x);
double sk_tanh(double x);

/* tau_s / (tau_s - tau_m) * (exp(-dt / tau_s) - exp(-dt / tau_m)) for unequal times, rounded only once. */
double sk_exp_difference(double dt, double tau_m, double tau_s);

#endif
