#include "probes/devices/verbs/loop.hpp"

#include <cerrno>
#include <system_error>
#include <thread>

#include <fmt/format.h>

#include "probes/devices/sysfs/port_addresses.hpp"
#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

constexpr int loop_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

void succeed(int error, const char* what) {
  if (error != 0) throw std::system_error(error > 0 ? error : errno, std::generic_category(), what);
}

template <typename Resource>
Resource* made(Resource* resource, const char* what) {
  if (!resource) throw std::system_error(errno, std::generic_category(), what);
  return resource;
}

ibv_context* open_adapter(const std::string& name) {
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(
      made(verbs().get_device_list(nullptr), "cannot list the RDMA devices"), verbs().free_device_list);
  for (ibv_device** device = list.get(); *device; ++device) {
    if (name != static_cast<const char*>((*device)->name)) continue;
    if ((*device)->transport_type != IBV_TRANSPORT_IB)
      throw ProbeFailure(Outcome::not_applicable, "it is neither InfiniBand nor RoCE");
    return made(verbs().open_device(*device), "cannot open the adapter");
  }
  throw std::runtime_error("libibverbs does not list it; check its provider and /dev/infiniband");
}

ibv_mr* register_memory(ibv_pd* domain, std::span<std::byte> memory) {
  return made(verbs().reg_mr(domain, memory.data(), memory.size(), loop_access),
              "cannot lock memory for RDMA (see ulimit -l)");
}

ibv_qp* create_queue(ibv_pd* domain, ibv_cq* completions) {
  ibv_qp_init_attr wanted{
      .send_cq = completions,
      .recv_cq = completions,
      .cap = {.max_send_wr = 2 * Loop::depth, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
      .qp_type = IBV_QPT_RC,
      .sq_sig_all = 1};
  return made(verbs().create_qp(domain, &wanted), "cannot create a queue pair");
}

// The port's own address. RoCE has only GIDs, and some InfiniBand virtual functions need one beside the LID.
ibv_ah_attr own_address(ibv_context* context, const RdmaPort& port, const ibv_port_attr& state) {
  ibv_ah_attr address{.dlid = state.lid, .port_num = static_cast<std::uint8_t>(port.number())};
  int index = 0;
  if (state.link_layer == IBV_LINK_LAYER_ETHERNET) {
    const auto gid = roce_gid(port);
    if (!gid) throw std::runtime_error("it has no GID; check its interface's address");
    index = gid->index;
  } else if ((state.flags & IBV_QPF_GRH_REQUIRED) == 0) {
    return address;
  }
  succeed(verbs().query_gid(context, address.port_num, index, &address.grh.dgid), "cannot read its GID");
  address.is_global = 1;
  address.grh.sgid_index = static_cast<std::uint8_t>(index);
  address.grh.hop_limit = 255;
  return address;
}

int partition_index(const RdmaPort& port, const ibv_port_attr& state) {
  const auto partition = state.link_layer == IBV_LINK_LAYER_ETHERNET ? std::nullopt : full_partition(port);
  if (partition && partition->key == 0) throw std::runtime_error("it is a full member of no partition");
  return partition ? partition->index : 0;
}

}  // namespace

Loop::Loop(const RdmaPort& port, std::span<std::byte> memory, std::chrono::milliseconds patience)
    : memory_(memory),
      patience_(patience),
      context_(open_adapter(port.adapter.filename()), verbs().close_device),
      domain_(made(verbs().alloc_pd(context_.get()), "cannot create a protection domain"), verbs().dealloc_pd),
      region_(register_memory(domain_.get(), memory), verbs().dereg_mr),
      completions_(
          made(verbs().create_cq(context_.get(), 2 * depth, nullptr, nullptr, 0), "cannot create a completion queue"),
          verbs().destroy_cq),
      queue_(create_queue(domain_.get(), completions_.get()), verbs().destroy_qp) {
  connect(port);
}

void Loop::connect(const RdmaPort& port) {
  const auto number = static_cast<std::uint8_t>(port.number());
  ibv_port_attr state{.max_mtu = IBV_MTU_256, .active_mtu = IBV_MTU_256};
  succeed(verbs().query_port(context_.get(), number, &state), "cannot read the port's state");
  mtu_ = 128 << state.active_mtu;

  ibv_qp_attr wanted{.path_mtu = state.active_mtu};
  const auto move_to = [&](ibv_qp_state next, int fields) {
    wanted.qp_state = next;
    succeed(verbs().modify_qp(queue_.get(), &wanted, IBV_QP_STATE | fields), "cannot connect it to itself");
  };
  wanted.port_num = number;
  wanted.pkey_index = static_cast<std::uint16_t>(partition_index(port, state));
  wanted.qp_access_flags = loop_access;
  move_to(IBV_QPS_INIT, IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS);

  wanted.ah_attr = own_address(context_.get(), port, state);
  wanted.dest_qp_num = queue_->qp_num;
  wanted.max_dest_rd_atomic = 1;
  wanted.min_rnr_timer = 12;
  move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                           IBV_QP_MIN_RNR_TIMER);

  wanted.timeout = 16;  // a quarter of a second, for each try
  wanted.retry_cnt = 3;
  wanted.max_rd_atomic = 1;
  move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

void Loop::post(ibv_wr_opcode opcode, std::size_t local, std::size_t remote, std::size_t bytes) {
  const auto start = reinterpret_cast<std::uintptr_t>(memory_.data());
  ibv_sge piece{start + local, static_cast<std::uint32_t>(bytes), region_->lkey};
  ibv_send_wr request{.sg_list = &piece, .num_sge = 1, .opcode = opcode};
  request.wr.rdma = {start + remote, region_->rkey};
  ibv_send_wr* refused = nullptr;
  succeed(ibv_post_send(queue_.get(), &request, &refused), "cannot post a request");
}

void Loop::start_copy(std::size_t from, std::size_t to, std::size_t bytes) {
  post(IBV_WR_RDMA_WRITE, from, to, bytes);
}

void Loop::finish_copy() {
  const auto end_of_spin = std::chrono::steady_clock::now() + 10ms;
  ibv_wc completion{};
  // Counted in naps, so that a process that was stopped is not taken for a hang.
  for (auto waited = 0ms;;) {
    const int count = ibv_poll_cq(completions_.get(), 1, &completion);
    if (count < 0) throw std::runtime_error("cannot poll the completion queue");
    if (count > 0) break;
    if (std::chrono::steady_clock::now() < end_of_spin) continue;
    if (patience_ > 0ms && waited >= patience_)
      throw ProbeFailure(Outcome::hung, fmt::format("in an RDMA write for {} ms", waited.count()));
    std::this_thread::sleep_for(1ms);
    waited += 1ms;
  }
  if (completion.status == IBV_WC_SUCCESS) {
    has_worked_ = true;
    return;
  }
  // A wrong GID, partition or firewall rule fails the first write. After that, the same requests have worked.
  const std::string status = verbs().wc_status_str(completion.status);
  if (has_worked_ || completion.status == IBV_WC_FATAL_ERR)
    throw ProbeFailure(Outcome::device_error, "RDMA write: " + status);
  throw std::runtime_error("it cannot reach itself (" + status + "); check its GID and its partition");
}

// A write is complete once it is acknowledged, but a read returns only after earlier writes are in place.
void Loop::flush() {
  post(IBV_WR_RDMA_READ, memory_.size() - 1, 0, 1);
  finish_copy();
}

}  // namespace sanity::probes
