/* Time, in seconds. Every wait uses clock_now(), which a change of the wall clock does not move. */
#pragma once

double clock_now(void);
double clock_wall(void);
void clock_sleep(double seconds);

/* The pause before the next look, after waiting this long: a tenth of it within the bounds, with jitter. */
double clock_backoff(double waited, double least, double most);
