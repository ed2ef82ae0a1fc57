/* Cases.callback, which calls Cases.inner through the two frames of ../callback.c. */
#include <jni.h>

#include "../callback.c" /* NOLINT(bugprone-suspicious-include) */

JNIEXPORT void JNICALL Java_Cases_callback(JNIEnv *given, jclass class);

static JNIEnv *environment;
static jclass cases;

static void call_inner(void)
{
    jmethodID inner = (*environment)->GetStaticMethodID(environment, cases, "inner", "()V");
    (*environment)->CallStaticVoidMethod(environment, cases, inner);
}

JNIEXPORT void JNICALL Java_Cases_callback(JNIEnv *given, jclass class)
{
    environment = given;
    cases = class;
    c_outer(call_inner);
}
