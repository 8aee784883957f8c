// A libibverbs that copies with the processor. VERBS_STAND_IN lists its adapters, each with what is special about it:
//   "mlx5_0 mlx5_1=corrupts"
// corrupts, dies, stalls   at the twelfth request
// roce                     only GID 5 reaches it
// tenant                   only partition 1 does
// no-memory                nothing can be locked
#include <infiniband/verbs.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <list>
#include <sstream>
#include <string>
#include <vector>

#undef ibv_query_port
#undef ibv_reg_mr

namespace {

constexpr int unlucky_request = 12;

// It has one of each resource.
struct Adapter : ibv_device {
  std::string trait;
  ibv_context context{};
  ibv_pd domain{};
  ibv_mr region{};
  ibv_cq completions{};
  ibv_qp queue{.qp_type = IBV_QPT_RC};
  bool reachable = true;
  int requests = 0;
  std::deque<ibv_wc_status> statuses;
};

Adapter& adapter_of(const ibv_context* context) {
  return *static_cast<Adapter*>(context->device);
}

bool holds(const ibv_mr& region, std::uintptr_t address, std::size_t bytes) {
  const auto start = reinterpret_cast<std::uintptr_t>(region.addr);
  return address >= start && address + bytes <= start + region.length;
}

ibv_wc_status carry_out(Adapter& adapter, const ibv_send_wr& request) {
  const ibv_sge& piece = *request.sg_list;
  const std::uintptr_t far = request.wr.rdma.remote_addr;
  if (!holds(adapter.region, piece.addr, piece.length) || !holds(adapter.region, far, piece.length))
    return IBV_WC_REM_ACCESS_ERR;
  if (!adapter.reachable || (adapter.trait == "dies" && adapter.requests >= unlucky_request))
    return IBV_WC_RETRY_EXC_ERR;
  char* const memory = static_cast<char*>(adapter.region.addr);
  char* from = memory + (piece.addr - reinterpret_cast<std::uintptr_t>(memory));
  char* to = memory + (far - reinterpret_cast<std::uintptr_t>(memory));
  if (request.opcode == IBV_WR_RDMA_READ) std::swap(from, to);
  std::memcpy(to, from, piece.length);
  if (adapter.trait == "corrupts" && adapter.requests == unlucky_request) to[piece.length / 2] ^= 4;
  return IBV_WC_SUCCESS;
}

int post(ibv_qp* queue, ibv_send_wr* request, ibv_send_wr** /*refused*/) {
  Adapter& adapter = adapter_of(queue->context);
  if (queue->state != IBV_QPS_RTS || std::ssize(adapter.statuses) >= adapter.completions.cqe) return EINVAL;
  if (++adapter.requests < unlucky_request || adapter.trait != "stalls")
    adapter.statuses.push_back(carry_out(adapter, *request));
  return 0;
}

int poll_one(ibv_cq* completions, int /*most*/, ibv_wc* completion) {
  auto& statuses = adapter_of(completions->context).statuses;
  if (statuses.empty()) return 0;
  completion->status = statuses.front();
  statuses.pop_front();
  return 1;
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter,readability-inconsistent-declaration-parameter-name)
extern "C" {

ibv_device** ibv_get_device_list(int*) {
  static std::list<Adapter> adapters;
  static std::vector<ibv_device*> list = [] {
    std::vector<ibv_device*> devices;
    const char* script = std::getenv("VERBS_STAND_IN");
    std::istringstream words(script ? script : "");
    for (std::string word; words >> word;) {
      Adapter& adapter = adapters.emplace_back();
      word.substr(0, word.find('=')).copy(static_cast<char*>(adapter.name), sizeof(adapter.name) - 1);
      adapter.trait = word.substr(word.find('=') + 1);
      adapter.transport_type = IBV_TRANSPORT_IB;
      adapter.context.device = &adapter;
      adapter.context.ops.post_send = post;
      adapter.context.ops.poll_cq = poll_one;
      adapter.domain.context = adapter.completions.context = adapter.queue.context = &adapter.context;
      adapter.queue.qp_num = 77;
      devices.push_back(&adapter);
    }
    devices.push_back(nullptr);
    return devices;
  }();
  return list.data();
}

ibv_context* ibv_open_device(ibv_device* device) {
  return &static_cast<Adapter*>(device)->context;
}

int ibv_query_port(ibv_context* context, uint8_t, _compat_ibv_port_attr* attributes) {
  auto& state = *reinterpret_cast<ibv_port_attr*>(attributes);
  const bool roce = adapter_of(context).trait == "roce";
  state.link_layer = roce ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND;
  state.active_mtu = roce ? IBV_MTU_1024 : IBV_MTU_4096;
  state.lid = roce ? 0 : 9;
  return 0;
}

int ibv_query_gid(ibv_context*, uint8_t, int index, ibv_gid* gid) {
  gid->global.interface_id = index;
  return 0;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return &adapter_of(context).domain;
}

ibv_mr* ibv_reg_mr(ibv_pd* domain, void* address, size_t length, int) {
  Adapter& adapter = adapter_of(domain->context);
  adapter.region = {.addr = address, .length = length};
  errno = ENOMEM;
  return adapter.trait == "no-memory" ? nullptr : &adapter.region;
}

ibv_cq* ibv_create_cq(ibv_context* context, int entries, void*, ibv_comp_channel*, int) {
  adapter_of(context).completions.cqe = entries;
  return &adapter_of(context).completions;
}

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr*) {
  return &adapter_of(domain->context).queue;
}

int ibv_modify_qp(ibv_qp* queue, ibv_qp_attr* wanted, int) {
  if (wanted->qp_state != queue->state + 1) return EINVAL;
  queue->state = wanted->qp_state;
  if (queue->state != IBV_QPS_RTR) return 0;
  Adapter& adapter = adapter_of(queue->context);
  const ibv_ah_attr& far = wanted->ah_attr;
  const bool by_gid = far.is_global == 1 && far.grh.sgid_index == 5 && far.grh.dgid.global.interface_id == 5;
  adapter.reachable = wanted->dest_qp_num == queue->qp_num &&
                      wanted->pkey_index == (adapter.trait == "tenant" ? 1 : 0) &&
                      (adapter.trait == "roce" ? by_gid && wanted->path_mtu == IBV_MTU_1024 : far.dlid == 9);
  return 0;
}

const char* ibv_wc_status_str(ibv_wc_status status) {
  return status == IBV_WC_RETRY_EXC_ERR ? "retries exceeded" : "access error";
}

void ibv_free_device_list(ibv_device**) {}
int ibv_close_device(ibv_context*) {
  return 0;
}
int ibv_dealloc_pd(ibv_pd*) {
  return 0;
}
int ibv_dereg_mr(ibv_mr*) {
  return 0;
}
int ibv_destroy_cq(ibv_cq*) {
  return 0;
}
int ibv_destroy_qp(ibv_qp*) {
  return 0;
}
}
// NOLINTEND(readability-named-parameter,readability-inconsistent-declaration-parameter-name)
