#include "cli/group_test.h"

#include "cli/launch.h"
#include "cli/writers/rollouts.h"

int group_test_launch(Cli *cli, const GroupTest *test, TextWriter writer, GError **error)
{
    Launch launch = {.job = job_group_test,
                     .options = {.test = test, .remove_failed = cli->rollout.remove_failed}};
    int status;
    g_autoptr(json_t) result = launch_quietly(cli, &launch, &status, error);
    if (!result)
        return status;
    if (!cli->json && !cli->rollout.dry_run && json_is_true(json_at(result, "tested")))
        writer(result);
    output(cli, result, cli->rollout.dry_run ? write_rollout_order : write_findings);
    return status;
}
