/* Odd ones out: what sets a few hosts apart from the rest of their profile, or of their kind of hardware.
 *
 * A host is given as its traits and its figures. The traits are texts that should be alike, with null in the
 * place of each figure. The figures are throughputs that should be as high, in the order of those nulls.
 * Give hosts that are alike the same traits object, since the texts of each object are counted only once. */
#pragma once

#include "inventory/finding.h"
#include "inventory/hardware.h"
#include "inventory/site.h"

/* The traits of a host's RoCE rails: its adapters by PCI address, as in "mlx5_0, mlx5_3"; and for each
 * switch, whose name ends the trait's, the numbers from 1 of the rails that lead to it, as in "1, 2". */
#define TRAIT_RAIL_ADAPTERS "RoCE adapters"
#define TRAIT_RAILS_ON "RoCE rails on "

/* A host's stored traits, with its firmware versions. */
json_t *peer_traits(json_t *stored, const Hardware *hardware);

/* The hosts that are compared with each other. */
typedef struct Peers Peers;

Peers *peers_new(void);
void peers_free(Peers *peers);

void peers_add(Peers *peers, json_t *traits, const double *figures);

/* Adds a finding for each way in which one of the added hosts stands out. Add all of them first. */
void peers_judge(Peers *peers, const Host *host, json_t *traits, const double *figures, GPtrArray *findings);
