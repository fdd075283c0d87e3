#pragma once

// The scenarios that allocate enough to meet the budget.
void churn();
void mingle();
void cache();
void grow();
void tree();
void build();
void alternate();
