/* Guesses what a misspelt word was meant to be. */
#pragma once

#include "base/list.h"

/* The nearest of the words, or NULL if none is near. Letter case does not count. */
const char *spelling_nearest(const char *typed, const struct list *words);
