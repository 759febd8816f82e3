/* Correctly rounded functions, so that no maths library has a say in the bits. */
#ifndef SPIKED_KERNELS_MODEL_EXACT_H
#define SPIKED_KERNELS_MODEL_EXACT_H

double sk_exp(double x);
double sk_tanh(double x);

#endif
