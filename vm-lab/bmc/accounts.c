#include "vm-lab/bmc/accounts.h"

#define SHORTEST_PASSWORD 8

json_t *accounts_service(const View *view)
{
    return with_links(json_pack("{si}", "MinPasswordLength", SHORTEST_PASSWORD), view->path,
                      WORDS("Accounts"));
}

json_t *accounts_list(const View *view)
{
    return json_pack("[{ss ss sn sb} {ss ss sn sb sb}]", "Id", "1", "UserName", "", "Password", "Enabled",
                     false, "Id", "2", "UserName", view->machine->lab->bmc.username, "Password", "Enabled",
                     true, "PasswordChangeRequired", machine_fault(view->machine, "password-change") != NULL);
}

/* The schema's message for a bad value repeats that value. */
bool accounts_patch(Exchange *exchange)
{
    Machine *machine = exchange->machine;
    const char *password = json_text(exchange->body, "Password"),
               *fate = machine_fault(machine, "password-reply");
    if (!password || json_object_size(exchange->body) != 1)
        return exchange_refuse(exchange, 400, "PropertyNotWritable", "Only Password can be written.");
    if (strlen(password) < SHORTEST_PASSWORD)
        return exchange_refuse(exchange, 400, "PropertyValueFormatError",
                               "The value %s for Password is too short.", password);
    bool silent = machine_fault_strikes(machine, "password-reply", 1);
    if (!silent || same(fate, "lost")) {
        set_text(&machine->password, password);
        json_object_del(machine->faults, "password-change");
    }
    return exchange_reply(exchange, silent ? 0 : 204, NULL);
}
