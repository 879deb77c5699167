// The other files use all of release 0.1's C++ API. Their functions are compiled and linked, and
// never called: the build is the check.
int main() {}
