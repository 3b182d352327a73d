#include "redfish/actions/account.h"

#include "redfish/client/message.h"
#include "redfish/client/tree.h"

char *account_demanded(const Bmc *bmc)
{
    return g_strdup(
        json_string_value(json_array_get(json_at(message_find(bmc_last_body(bmc)), "MessageArgs"), 0)));
}

char *account_find(Bmc *bmc, GError **error)
{
    const char *username = bmc_host(bmc)->bmc.username;
    g_autoptr(Tree) tree = tree_new(bmc);
    JSON_EACH (account, tree_list(tree, tree_follow(tree, tree_root(tree), "AccountService"), "Accounts"))
        if (same(json_text(account, "UserName"), username))
            return g_strdup(uri_of(account));
    return tree_check(tree, true, error)
               ? fail_null(error, ERR_REFUSED, "the BMC lists no account '%s'", username)
               : NULL;
}

void account_read_limits(Bmc *bmc, int *least, int *most)
{
    g_autoptr(Tree) tree = tree_new(bmc);
    const json_t *service = tree_follow(tree, tree_root(tree), "AccountService");
    *least = (int)CLAMP(json_int(service, "MinPasswordLength"), 0, G_MAXINT);
    *most = (int)CLAMP(json_int(service, "MaxPasswordLength"), 0, G_MAXINT);
}

bool account_set_password(Bmc *bmc, const char *uri, const char *password, GError **error)
{
    g_autoptr(json_t) body = json_pack("{ss}", "Password", password);
    return body ? bmc_patch(bmc, uri, body, error) : fail(error, ERR_INPUT, "the new password is not UTF-8");
}
