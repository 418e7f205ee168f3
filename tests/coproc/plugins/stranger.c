/* A shared object that is no plugin. */
const int stranger = 1;
