// The one Lloyd driver. It sees a run through two calls, so the rows may be anywhere.
#include "engine.h"

// The rule's scale only falls, so an old value rules most steps out without a pass over the rows.
static fk_status is_met(fk_stopping_rule *rule, const fk_update *update, fk_team *team, bool *met) {
    for (bool is_fresh = !rule->measure;; is_fresh = true) {
        const double limit = rule->tol > 0 ? rule->tol * rule->scale : 0;
        *met = rule->by_shift ? update->shift <= limit : update->gain < limit;
        if (!*met || is_fresh || rule->tol == 0)
            return FK_OK;
        FK_TRY(rule->measure(rule->context, team, &rule->scale));
    }
}

fk_status fk_lloyd(const fk_stepper *run, fk_descent *now, fk_team *team) {
    while (now->n_iter < now->max_iter && !now->converged && !now->stopped) {
        FK_TRY(run->update(run->context, now, team));
        now->converged = now->is_settled && !now->relocated;
        if (!now->converged)
            FK_TRY(run->step(run->context, now, team));
        if (!now->converged && !now->relocated && (now->keeps_empty || !now->has_empty))
            FK_TRY(is_met(&now->rule, &now->update, team, &now->converged));
        now->n_iter++;
    }
    now->converged |= !now->stopped && now->is_settled;
    return FK_OK;
}
