/* A server module for the tests. GREETING.SAY returns its argument, and greeting.loud is a directive.
 * It loads only with one argument. It declares the little that it needs of the module API itself. */
#include <stddef.h>

static void (*SetModuleAttribs)(void *, const char *, int, int);
static int (*CreateCommand)(void *, const char *, int (*)(void *, void **, int), const char *, int, int, int);
static int (*RegisterBoolConfig)(void *, const char *, int, unsigned, void *, void *, void *, void *);
static int (*LoadConfigs)(void *);
static int (*ReplyWithString)(void *, void *);
static void *(*CreateStringFromString)(void *, const void *);
static const char *(*StringPtrLen)(const void *, size_t *);
static void (*Log)(void *, const char *, const char *, ...);

static void *greeting;
static int loud;

static int say(void *context, void **argv, int argc) { return ReplyWithString(context, greeting); }
static int get_loud(const char *name, void *data) { return loud; }
static int set_loud(const char *name, int value, void *data, void **error) { loud = value; return 0; }

int RedisModule_OnLoad(void *context, void **argv, int argc) {
    int (*find)(const char *, void *) = *(void **)context;
#define FIND(name) find("RedisModule_" #name, &name)
    FIND(SetModuleAttribs), FIND(CreateCommand), FIND(RegisterBoolConfig), FIND(LoadConfigs);
    FIND(ReplyWithString), FIND(CreateStringFromString), FIND(StringPtrLen), FIND(Log);
    SetModuleAttribs(context, "greeting", 1, 1);
    if (argc != 1) {
        Log(context, "warning", "takes one argument, and got %s", argc ? StringPtrLen(argv[argc - 1], NULL) : "none");
        return 1;
    }
    greeting = CreateStringFromString(NULL, argv[0]);
    return CreateCommand(context, "greeting.say", say, "fast", 0, 0, 0) ||
           RegisterBoolConfig(context, "loud", 0, 0, get_loud, set_loud, NULL, NULL) || LoadConfigs(context);
}
